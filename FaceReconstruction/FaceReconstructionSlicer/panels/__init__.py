"""What the modules' panels are made of."""
