"""What Ferrule and its peers cost, apart from the model and the tools.

Each contender runs the same scripts with the same trivial async tools, against a scripted server in another
process on loopback. A case starts one process for each contender, warms it up, and then asks the processes
for one round each in turn, so that a noisy moment falls on all alike. The figures are medians of the rounds.
The protocol is Chat Completions, except in the `protocols` case, which is `turn` on each of the five.

`cases` defines the measurements, `contenders` says how each library is used, and `report` holds the targets.

    python -m benchmarks.overhead
    python -m benchmarks.overhead --only ferrule,agno --cases turn,chunk --quick
    python -m benchmarks.overhead --cases protocols
    python -m benchmarks.overhead --only ferrule --cases long_run --profile
"""
