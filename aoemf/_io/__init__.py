"""Reading a study's directory and writing files."""
