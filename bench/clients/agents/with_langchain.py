from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from tools import TASK, TERRET, look, record

model = ChatOpenAI(model="m", base_url=f"{TERRET}/v1", streaming=True)
print(create_agent(model, [record, look]).invoke({"messages": [TASK]})["messages"][-1].content)
