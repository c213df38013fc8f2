import yaml
from minisweagent import package_dir
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_textbased_model import LitellmTextbasedModel
from tools import TASK, TERRET

config = yaml.safe_load((package_dir / "config" / "default.yaml").read_text())
config["model"]["model_kwargs"]["api_base"] = f"{TERRET}/v1"
model = LitellmTextbasedModel(model_name="openai/m", cost_tracking="ignore_errors", **config["model"])
print(DefaultAgent(model, LocalEnvironment(), **config["agent"]).run(TASK)["submission"])
