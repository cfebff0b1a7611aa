"""An exam timetable with fixed slots: how many are there, and which exams have the least choice?"""

from itertools import combinations

import networkx as nx

import graphwalks as gw

slots = ["Mon am", "Mon pm", "Tue am", "Tue pm"]
courses = [
    ["maths", "physics", "chemistry"],
    ["chemistry", "biology", "geography"],
    ["maths", "economics", "geography"],
    ["history", "economics", "French"],
    ["art", "history", "French"],
    ["art", "physics"],
]
# Two exams clash if some course has both.
clashes = nx.Graph(pair for exams in courses for pair in combinations(exams, 2))
# Maths comes first, the laboratory is free on Tuesday, and art needs a morning.
allowed = {"maths": 0, "chemistry": [2, 3], "biology": [2, 3], "art": [0, 2]}

print("Timetables:", gw.count_colorings(clashes, len(slots), allowed=allowed).describe())
timetable = gw.sample_colorings(clashes, len(slots), 1, allowed=allowed, rng=0)[0]
marginals = gw.sampling.coloring_marginals(clashes, len(slots), allowed=allowed)

print(f"{'exam':<10}{'drawn':>8}", *(f"{slot:>7}" for slot in slots))
for exam, probabilities in sorted(marginals.items(), key=lambda entry: -max(entry[1])):
    print(
        f"{exam:<10}{slots[timetable[exam]]:>8}",
        *(f"{probability:>7.0%}" for probability in probabilities),
    )
