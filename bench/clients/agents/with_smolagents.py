from smolagents import OpenAIServerModel, ToolCallingAgent, tool
from tools import TASK, TERRET, look, record

model = OpenAIServerModel("m", api_base=f"{TERRET}/v1")
print(ToolCallingAgent([tool(record), tool(look)], model, verbosity_level=-1).run(TASK))
