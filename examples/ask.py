"""Question one agent, and then a sample."""

import evorec

with evorec.Environment(data="synthetic:100") as env:
    user = env.users[0]
    print(env.ask(user, "What kinds of books do you like?"))
    print(env.why(user, env.reset(user).candidates[0]).text)

print(evorec.ask(data="synthetic:100", question="What did you choose lately?", count=3).table["user", "answer"])
