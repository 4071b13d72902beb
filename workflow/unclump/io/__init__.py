"""Reading and writing files. Each foreign convention is converted here, once."""
