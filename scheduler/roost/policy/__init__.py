"""Which job runs where: state in, plan out. Nothing here touches a clock, a socket or a file."""
