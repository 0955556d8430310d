"""The two steps that take most of a Hoeffding tree's time: counting rows, and scoring cuts."""
