"""What fills a part of the screen: a table, a page, a list of choices or the map. None of them knows Textual."""
