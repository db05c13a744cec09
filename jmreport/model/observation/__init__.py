"""Who is seen when: visits, missing values and leaving the study."""
