"""What is learnt: shape models, MR appearance, attributes, and the head model that holds them."""
