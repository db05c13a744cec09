"""The keys that ask for the trial's answer: estimands, tipping points and alternatives."""
