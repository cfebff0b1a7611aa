"""Node-link diagrams: selection of states and edges, layout, and matplotlib artists."""
