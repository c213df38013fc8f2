from smolagents import CodeAgent, OpenAIServerModel, tool
from tools import TASK, TERRET, record

model = OpenAIServerModel("m", api_base=f"{TERRET}/v1")
print(CodeAgent([tool(record)], model, max_steps=4, verbosity_level=-1).run(TASK))
