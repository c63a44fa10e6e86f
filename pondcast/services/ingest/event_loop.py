"""An asyncio event loop on its own thread."""

import asyncio
import threading
from collections.abc import Callable


class EventLoopThread(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="connector", daemon=True)
        self.loop = asyncio.new_event_loop()

    def run(self) -> None:
        # On exit, the runner cancels the tasks and closes the loop.
        with asyncio.Runner(loop_factory=lambda: self.loop):
            self.loop.run_forever()

    def call[Result](self, function: Callable[..., Result], *arguments: object) -> Result:
        """Run `function` on the loop, and wait for its result."""

        async def call_function() -> Result:
            return function(*arguments)

        return asyncio.run_coroutine_threadsafe(call_function(), self.loop).result(30)

    def stop(self) -> None:
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.join()
