"""The delegation, skill and handoff tools, which producers and agents share."""
