"""Takes events from the log to people: through a program, a broker or a phone.

The `Dispatcher` queues each event in the transaction that logs it. For each `Destination`, a
`Courier` thread sends what waits and marks it as done, so an event arrives at least once.
"""
