"""writegate run --no-browser --keep-going --page-notice -- python with_browser_use.py TASK"""

import os
import sys

from browser_use import Agent, Browser, ChatOpenAI

browser = Browser(executable_path=os.environ["WRITEGATE_CHROME"], enable_default_extensions=False)
agent = Agent(sys.argv[1], ChatOpenAI(model="gpt-4.1-mini"), browser=browser, use_vision=False)
print(agent.run_sync(max_steps=10).final_result())
