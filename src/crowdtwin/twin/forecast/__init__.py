"""What will happen: agents, zones, their blend, its verification, and what-ifs."""
