"""Episodes outside training: measuring a front, scoring an agent, and running one."""
