# Each reply names the operation before it writes the sum, which steers a small model to the right one.
- question: Lena had 32 apples. She gave 15 to her brother. How many apples does she have left?
  reply: Some are taken away, so subtract. 32 - 15 = 17. The answer is 17.
- question: A crate holds 14 bottles. How many bottles are in 6 crates?
  reply: Each crate has the same number, so multiply. 14 * 6 = 84. The answer is 84.
- question: Sam has 26 marbles and Kate has 39 marbles. How many marbles do they have in all?
  reply: The two amounts are put together, so add. 26 + 39 = 65. The answer is 65.
- question: 52 cookies are shared equally by 4 friends. How many cookies does each friend get?
  reply: The total is split into equal parts, so divide. 52 / 4 = 13. The answer is 13.
