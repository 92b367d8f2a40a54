"""Daily bars from text files as people save them."""
