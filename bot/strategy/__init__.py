"""The Strategy base class, the Day that it sees, and running users' strategies safely."""
