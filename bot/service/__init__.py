"""The service that runs each trading day.

`daily_cycle` lists the day's steps and says which is due. `steps/` does them, and `runner` records each run. `service`
takes up edits and runs whatever is due, and `scheduler` wakes it every two seconds.
"""
