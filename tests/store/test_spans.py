"""What Redis holds of spans that nobody exports."""

from tests.store.players import HOUR


def test_a_session_keeps_its_first_ended_turns_only_and_cuts_their_text_between_characters(play):
    play.run(play.starting("one", "left"))
    store = play.store
    for turn in range(40):
        lease = {"session": "one", "token": f"token{turn}"}
        how = {"worker": "worker", "lease_seconds": HOUR, "lane": "default", "sent": 0}
        play.run(store.turns.claim(lease, **how, tracer={"content": True}))
        play.run(store.turns.release(lease, {"reason": "error", "error": "€" * 5000}))
        play.run(store.sessions.message("one", f"After {turn + 1}"))

    assert len(play.dump()["spans:default"]) == 32
    turns = play.run(store.spans.take(["default"], HOUR)).turns
    assert sorted(turn.span.turn for turn in turns.values()) == list(range(1, 33))
    assert (turns["one 3"].input, turns["one 3"].error) == ("After 2", "€" * 1333 + "…")
    assert play.run(store.spans.take(["default"], HOUR)).turns == {}

    play.run(store.spans.forget(list(turns)))
    keys = play.dump()
    assert "spans:default" not in keys and "ended_spans" not in keys["session:one"]
