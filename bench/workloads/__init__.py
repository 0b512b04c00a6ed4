"""Every workload, in the report's order."""

from bench.workloads.advice import E1
from bench.workloads.applications import U5
from bench.workloads.field import A1, A2, A3, A4
from bench.workloads.freezing import V1, V2, V3
from bench.workloads.indexed_loads import I1, I2, I3, I4, I5, I6
from bench.workloads.larger_than_memory import U2
from bench.workloads.loads import B1, B2, B3, B4, B5
from bench.workloads.never_worse_reads import N0, N1, N2, N3
from bench.workloads.never_worse_small import N4, N5, N6, N7, N8
from bench.workloads.nothing_to_gain import U3
from bench.workloads.one_column import U1
from bench.workloads.pg_boss import A6
from bench.workloads.reads import R1, R2
from bench.workloads.settling import V4
from bench.workloads.shapes import A8, A9
from bench.workloads.sorted_import import A5
from bench.workloads.standard import A7
from bench.workloads.steady_state import U4

WORKLOADS = {
    "U1": U1, "U2": U2, "U3": U3, "U4": U4, "U5": U5, "R1": R1, "R2": R2,
    "B1": B1, "B2": B2, "B3": B3, "B4": B4, "B5": B5,
    "V1": V1, "V2": V2, "V3": V3, "V4": V4,
    "A1": A1, "A2": A2, "A3": A3, "A4": A4, "A5": A5, "A6": A6, "A7": A7, "A8": A8, "A9": A9,
    "I1": I1, "I2": I2, "I3": I3, "I4": I4, "I5": I5, "I6": I6,
    "N0": N0, "N1": N1, "N2": N2, "N3": N3,
    "N4": N4, "N5": N5, "N6": N6, "N7": N7, "N8": N8,
    "E1": E1,
}
