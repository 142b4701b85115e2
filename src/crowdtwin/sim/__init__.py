"""The crowd simulator. Start at `simulator.Simulator`.

    plan -> layout -> world     a drawing becomes walls, a route graph and goals, as arrays
    crowd                       the people, for every member of an ensemble
    forces, neighbours, motion  one step of the force model
    steering, detours, stairs   decisions, every 0.2 s, with the optional `behaviours`
    dynamics, gpu, backends     run both on the CPU or on a GPU

`simulator` and all that it imports on the CPU need only numpy, numba and scipy. Shapely is used by `plan`
and `layout`, which turn a plan into arrays.
"""
