"""Reading interactions and splitting them into users to search, select and test on."""
