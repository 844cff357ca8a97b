"""Reading people's image files and folders, for the harness and the field tool."""
