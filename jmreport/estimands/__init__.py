"""What the treatment did: standardized means and risks, and what would overturn them."""
