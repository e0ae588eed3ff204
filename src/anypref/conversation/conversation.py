"""A conversation between a person and a trained policy, one call a turn."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from anypref.agent.agent import Agent
from anypref.agent.choice import Choice
from anypref.conversation.heard import Context, Heard
from anypref.conversation.intent import Intent, interpret
from anypref.conversation.lexicon import Lexicon
from anypref.conversation.replies import word_act
from anypref.conversation.search import Search
from anypref.conversation.understanding import understand
from anypref.conversation.wording import Wording, some
from anypref.envs.dialogue.acts import Replies, Says
from anypref.envs.dialogue.system import Move, System
from anypref.errors import AnyprefError
from anypref.front.weights import Weights, read_weighting


@dataclass(frozen=True)
class Reply:
    text: str
    action: str | None = None  # the summary action. None if the line gave the policy no turn
    overruled: str | None = None  # the policy's first choice, if that would have made no sense
    predicted: dict[str, float] | None = None  # returns from here on, if the agent learned them
    venue: dict[str, str] | None = None  # the table's row for the venue that the reply is about
    done: bool = False

    def __str__(self) -> str:
        return self.text


class Conversation:
    """Made by `anypref.chat`. Show `greeting`, then call `say` with each line until `done`."""

    def __init__(self, agent: Agent, system: System, weights: Weights | Choice) -> None:
        self.agent, self._system = agent, system
        self.weights = weights
        domain = system.domain
        slots = dict(zip(domain.slots, domain.values, strict=True))
        unserved = {
            (slot, value)
            for (slot, values), codes in zip(slots.items(), domain.codes.T, strict=True)
            for value in {*values} - {values[code] for code in codes if code >= 0}
        }
        self._lexicon = Lexicon(slots, domain.items, domain.names, unserved)
        self._wording = Wording(self._lexicon, domain.items[domain.name_item])
        self.greeting = self._wording.greeting()
        self.restart()

    @property
    def weights(self) -> Any:
        """Normalised weights by objective, or a choice. Set it at any turn."""
        return self._weights

    @weights.setter
    def weights(self, weights: Weights | Choice) -> None:
        if isinstance(weights, Choice):
            self.agent.require_own(weights)
            self._weights: Any = weights
            self._preference: Any = weights.draw()
            return
        public = read_weighting(weights, self.agent.objectives)
        self._weights = dict(zip(self.agent.objectives, public.tolist(), strict=True))
        self._preference = public

    @property
    def beliefs(self) -> dict[str, Any]:
        """What the system takes the person to want. A wanted value of None is "don't care"."""
        search = self._search
        return {
            "wanted": search.wanted,
            "refused": [value for _, value in search.refused],
            "requests": search.pending,
            "matches": int(search.matches().sum()),
            "venue": None if search.venue is None else search.domain.names[search.venue],
        }

    def restart(self) -> None:
        """Forget all but the weights."""
        self._search, self._context, self.done = Search(self._system), Context(), False
        self._question, self._last = "What would you like?", self.greeting
        self._unplaced: list[str] = []  # asked about a name that could mean several venues
        self.weights = self.weights  # a mixed choice is drawn once a dialogue

    def say(self, text: str) -> Reply:
        if not isinstance(text, str):
            raise AnyprefError(f"Say a line of text, not {type(text).__name__}.")
        if self.done:
            raise AnyprefError("The conversation has ended. Call `restart` to begin another.")
        heard = understand(text, self._lexicon, self._context)
        lead = []
        if "restart" in heard.acts:
            self.restart()
            heard, lead = understand(text, self._lexicon), ["Starting over."]
        if heard.names and not heard.requests:
            heard.requests = self._unplaced
        self._unplaced = []
        if heard.stranger:
            lead.append(f"Sorry, I have nothing called {heard.stranger}.")
            heard = Heard()
        intent = interpret(heard, self._search, self._context)
        lead += self._asides(heard, intent)
        if len(intent.venues) > 1:
            names = [self._search.domain.names[venue] for venue in intent.venues]
            reply, self._unplaced = (
                Reply(f"I have {some(names)}. Which do you mean?"),
                heard.requests,
            )
        elif heard.unknown and intent.kind != Says.GOODBYE:
            reply = self._ask_again(next(iter(heard.unknown)), intent)
        elif intent.kind == Says.NULL:
            reply = Reply(self._small_talk(heard.acts, bool(lead), bool(text.strip())))
        else:
            reply = self._act(intent, "bye" in heard.acts)
        self._last, self.done = " ".join(filter(None, [*lead, reply.text])), reply.done
        return replace(reply, text=self._last)

    def _asides(self, heard: Heard, intent: Intent) -> list[str]:
        words, told = self._wording, []
        for slot, word in heard.unknown.items():
            told.append(words.nothing({slot: word}, (), other=False))
        for slot in dict.fromkeys([*heard.unknown, *intent.listing]):
            told.append(words.options(slot, self._search.options(slot, intent.values)))
        return told

    def _small_talk(self, acts: set[str], answered: bool, typed: bool) -> str:
        """The reply to a line that changes no belief."""
        words, search = self._wording, self._search
        if answered or not typed:
            return self._question
        if "repeat" in acts:
            return self._last
        if acts & {"help", "options"}:
            return f"{words.help()} {self._question}"
        if acts & {"yes", "no"} and not self._context.asked:
            self._context = Context()
            self._question = (
                "What would you like instead?" if "no" in acts else "What would you like?"
            )
            return self._question
        for act, text in ("hello", "Hello."), ("thanks", "You're welcome."), ("okay", ""):
            if act in acts and "no" not in acts:
                return f"{text} {self._question}".strip()
        hints = [words.options(slot, search.options(slot)) for slot in self._context.asked]
        hints += ['You can also say "any".'] * bool(hints)
        sorry = [] if hints and acts else ["Sorry, I didn't understand that."]
        if search.belief.last.venue >= 0 and words.others:
            hints.append(words.askable())
        return " ".join(filter(None, [*sorry, *hints, self._question]))

    def _ask_again(self, slot: str, intent: Intent) -> Reply:
        """The tracker has no place for an unknown value. The rest of the line counts."""
        search = self._search
        search.hear(Says.INFORM, intent.values, intent.requests, intent.denied, None)
        search.speak(self._system.action(Move.REQUEST) + search.domain.slots.index(slot))
        self._context, self._question = Context((slot,)), self._wording.request(slot)
        return Reply(self._question)

    def _act(self, intent: Intent, leaving: bool) -> Reply:
        search, agent, names = self._search, self.agent, self._system.action_names
        values = {} if intent.kind == Says.REQUEST else intent.values
        search.hear(
            intent.kind, values, intent.requests, intent.denied, next(iter(intent.venues), None)
        )
        observation, legal = search.observe()
        mask = legal & search.worthwhile(intent.kind)
        first, action = agent.act(
            [observation] * 2, self._preference, np.stack([legal, mask])
        ).tolist()
        predicted = None
        if agent.model.policy_type.predicts == "returns":
            returns = agent.predict(observation, self._preference, mask).tolist()
            predicted = dict(zip(agent.objectives, returns, strict=True))

        pending = search.pending
        act = search.speak(action)
        asked = self._question
        text, self._question, self._context = word_act(act, intent, pending, search, self._wording)
        text = "Noted. " * (text == asked) + text
        leaving &= bool(act.kind == Replies.ANSWER)  # "its number, and that's all"
        return Reply(
            text + " Goodbye." * leaving,
            names[action],
            None if first == action else names[first],
            predicted,
            search.row(int(act.venue)) if act.venue >= 0 else None,
            leaving or bool(act.kind == Replies.GOODBYE),
        )
