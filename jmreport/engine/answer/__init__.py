"""The stages that give the trial's answer: the estimands, and the alternative models."""
