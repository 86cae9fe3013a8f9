"""Stations and files made with the simulators."""
