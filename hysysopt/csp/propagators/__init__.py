"""The propagators, written once for both devices. `network.Kind` says what each one means.

Each returns whether its constraint now holds whatever comes. It must judge that from values that it
has read once, since other lanes may narrow them meanwhile.
"""
