"""Attention and faces, and the crops and collages that are chosen by them."""
