from anthropic import Anthropic, beta_tool
from tools import TASK, TERRET, look, record

client = Anthropic(base_url=TERRET)
tools, messages = [beta_tool(record), beta_tool(look)], [{"role": "user", "content": TASK}]
print(client.beta.messages.tool_runner(model="m", max_tokens=500, tools=tools, messages=messages).until_done().content)
