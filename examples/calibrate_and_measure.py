"""From a trajectory file to a design answer: how much more does a wider bottleneck let through?

It calibrates the model on a recording of a 0.9 m bottleneck, simulates that and a 1.5 m one, and measures
each flow with PedPy. It needs `pip install 'crowdtwin[notebook]'`, and writes into the current folder.
"""

from pathlib import Path

import pandas as pd
import pedpy
from shapely import LineString, box

import crowdtwin as ct

LINE = pedpy.MeasurementLine([(10.5, 0), (10.5, 8)])  # across the bottleneck


def room(width):
    """A room of 10 m by 8 m, which people leave through a gap of this width."""
    walls = [box(10, 0, 11, 4 - width / 2), box(10, 4 + width / 2, 11, 8)]
    return ct.make_site(box(0, 0, 13, 8), obstacles=walls, doors={"exit": LineString([(13, 0), (13, 8)])})


def flow(trajectories):
    """People a second over the line."""
    _, crossings = pedpy.compute_n_t(traj_data=trajectories, measurement_line=LINE)
    return (len(crossings) - 1) * trajectories.frame_rate / (crossings.frame.max() - crossings.frame.min())


# 1. A trajectory file. This one is made up, by simulating people who are slower than the default ones.
#    A file from PeTrack, JuPedSim or Vadere can take its place.
people = pd.DataFrame({"id": range(40), "x": 0.5, "door": "exit"})
people = people.assign(time=people.id / 2.5, y=0.5 + people.id * 2.7 % 7)  # a stream from the far wall
ct.simulate(room(0.9).with_model(ct.ModelSettings(free_speed=1.0)), people, "recorded.txt")
recorded = flow(pedpy.load_trajectory(trajectory_file=Path("recorded.txt")))

# 2. Fit the model to it. The errors are those on the third of the recording that was held back.
calibration = ct.calibrate(room(0.9), "recorded.txt")
print(ct.to_frame(calibration).round(2))

# 3. Simulate the same people under the default model and the fitted one, and measure them with PedPy.
options = ct.SimulationOptions(duration=120, seed=1)
fitted = room(0.9).with_model(calibration.model)
flows = {
    "recorded": recorded,
    "default": flow(ct.simulate(room(0.9), people, options=options).to_pedpy()),
    "fitted": flow(ct.simulate(fitted, people, options=options).to_pedpy()),
}

# 4. Fill the room, so that the gap alone limits the flow, and try a wider one.
for width in (0.9, 1.5):
    simulation = ct.Simulation(room(width), model=calibration.model)
    simulation.add_crowd(100, box(0, 0, 10, 8))
    run = simulation.run(300)
    flows[f"full, {width} m"] = flow(run.to_pedpy())

for name, people_a_second in flows.items():
    print(f"{name:>12}: {people_a_second:.2f} people a second")
ct.plot_tracks(simulation.site, run.tracks).figure.savefig("tracks.png")
