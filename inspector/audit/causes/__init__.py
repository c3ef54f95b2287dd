"""What several rules must agree on, so that one cause gives one finding."""
