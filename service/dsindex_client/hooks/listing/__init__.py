"""Listings always come from the drive, in its order. These files make fewer of them, and get more from each."""
