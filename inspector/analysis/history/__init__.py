"""What has happened on a node lately, and what that says of the cause of its trouble."""
