on_gpu: object
on_emulator: object

def clear_plans() -> None: ...
