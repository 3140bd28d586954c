"""The optimiser's rules, one file for each subject. All are exact unless they say otherwise."""
