"""Makes Prefect's first data, through its API in this process."""

import asyncio

from prefect import flow
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import VariableCreate
from prefect.server.api.server import create_app
from prefect.states import Completed, Failed


@flow
def harvest():
    pass


async def main():
    async with PrefectClient(create_app(ephemeral=True)) as client:
        await client.create_deployment(await client.create_flow(harvest), name="nightly")
        for name, state in [("pick-apples", Completed), ("pick-pears", Failed), ("pick-plums", Completed)]:
            await client.create_flow_run(harvest, name=name, state=state())
        for name, value in [("apple_rows", 12), ("pear_rows", 7), ("plum_rows", 3)]:
            await client.create_variable(VariableCreate(name=name, value=value))


asyncio.run(main())
