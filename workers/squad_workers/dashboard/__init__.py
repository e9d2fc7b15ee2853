"""Flower, set up for a squad fleet. It loads neither the runtime nor LiteLLM."""
