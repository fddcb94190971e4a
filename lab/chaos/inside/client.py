"""A user of the Python API, on the submit host.

client.py submit COUNT PROGRAM ARGUMENT...   prints the id
client.py follow                             prints each event of the user's jobs, for ever
"""

import json
import sys

import roost

with roost.connect() as site:
    if sys.argv[1] == "submit":
        try:
            print(site.submit(sys.argv[3:], count=int(sys.argv[2])).id)
        except roost.RoostError as error:
            sys.exit(str(error))
    else:
        events = site.events()
        print(flush=True)
        for event in events:
            told = {
                "ids": list(event.ids),
                "cause": event.cause,
                "state": event.state,
                "reason": event.reason,
            }
            print(json.dumps(told | {"time": event.time}), flush=True)
