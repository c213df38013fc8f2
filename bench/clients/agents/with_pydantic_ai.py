from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from tools import TASK, TERRET, look, record

model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=f"{TERRET}/v1"))
print(Agent(model, tools=[record, look]).run_sync(TASK).output)
