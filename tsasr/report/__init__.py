"""What people read: the tables of a recipe, and a page to look at and listen to a meeting."""
