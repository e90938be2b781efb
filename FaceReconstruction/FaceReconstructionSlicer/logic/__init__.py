"""What each module does, without its panel."""
