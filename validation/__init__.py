"""The validation study: how often each check flags data whose truth is known."""
