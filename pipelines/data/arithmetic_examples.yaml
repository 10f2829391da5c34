- question: Lena had 12 apples. She gave 5 to her brother. How many apples does she have left?
  reply: She had 12 and gave away 5. 12 - 5 = 7. The answer is 7.
