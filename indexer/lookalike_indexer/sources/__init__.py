"""Where pictures' bytes come from: folders, object stores and kept uploads."""
