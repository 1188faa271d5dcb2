"""The criteria. Settings, messages, arrays, recordings and pages all follow this table."""

from trimtab.criteria.criterion import Channel, Criterion, Pressure

CPU = Criterion(
    name="cpu",
    label="CPU",
    heading="CPU",
    unit="cores",
    channels=(Channel("cpu", "CPU", "Cores.", recorded_as="cpu_cores"),),
    capacity="allocatable",
    optional=False,
    compressible=True,
    judgments={},
    decimals=6,
    history_unit=1,
    most_plausible_share=3,
)
MEMORY = Criterion(
    name="memory",
    label="memory",
    heading="MEM",
    unit="bytes",
    channels=(Channel("memory", "memory", "Bytes.", recorded_as="memory_bytes"),),
    capacity="allocatable",
    optional=False,
    compressible=False,
    judgments={"cpu": 2},
    decimals=0,
    history_unit=2**30,
    most_plausible_share=3,
)
NETWORK = Criterion(
    name="network",
    label="network",
    heading="NET",
    unit="bits a second in and out",
    channels=(  # links are full duplex
        Channel("rx", "traffic in", "Bits a second, in.", recorded_as="net_rx_bps"),
        Channel("tx", "traffic out", "Bits a second, out.", recorded_as="net_tx_bps"),
    ),
    capacity="link",
    optional=True,
    compressible=True,
    judgments={"cpu": 4, "memory": 2},
    decimals=0,
    history_unit=1e9,
    most_plausible_share=50,  # cloud links burst far over their baseline
)
CONTENTION = Pressure(
    name="contention",
    heading="WAIT",
    narrows=CPU,
    least_usable=0.5,  # where most cores are idle, fewer pods would not end the waiting
    decimals=4,
)

# A new criterion goes last and is optional, since messages and stored state list figures in this
# order, and older ones will lack it.
CRITERIA = (CPU, MEMORY, NETWORK)

CHANNELS = tuple(channel for criterion in CRITERIA for channel in criterion.channels)
CRITERION_OF = {channel: criterion for criterion in CRITERIA for channel in criterion.channels}

# Every message, stored history and recording has the first four channels. Any later one may be
# missing from those written before it was added.
FEWEST_CHANNELS = 4
