"""The parts of the `teacher_replay` gate."""
