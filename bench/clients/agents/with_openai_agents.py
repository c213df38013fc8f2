from agents import Agent, Runner, function_tool, set_default_openai_client, set_tracing_disabled
from openai import AsyncOpenAI
from tools import TASK, TERRET, look, record

set_tracing_disabled(True)
set_default_openai_client(AsyncOpenAI(base_url=f"{TERRET}/v1"), use_for_tracing=False)
agent = Agent(name="clerk", model="m", tools=[function_tool(record), function_tool(look)])
print(Runner.run_sync(agent, TASK).final_output)
