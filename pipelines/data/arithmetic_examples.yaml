# Worked examples in three styles, which a small model gets wrong in different ways. `sample` is a
# variable of the template, and picks the label: 0 for Answer, 1 for Story and 2 for Equation.
- question: Lena had 32 apples. She gave 15 to her brother. How many apples does she have left?
  sample: 1
  reply: Lena had 32 apples and gave away 15. So she has 32 - 15 = 17 apples left. The answer is 17.
- question: A boat carries 8 people. How many boats are needed for 120 people?
  sample: 0
  reply: The number of boats needed is 120 / 8 = 15. The answer is 15.
- question: There are 63 cookies in 9 equal bags. How many cookies are in each bag?
  sample: 2
  reply: 63 / 9 = 7. The answer is 7.
- question: A crate holds 14 bottles. How many bottles are in 6 crates?
  sample: 1
  reply: There are 6 crates and each crate holds 14 bottles. So there are 6 * 14 = 84 bottles. The answer is 84.
- question: A barn has 58 goats and a field has 34 goats. How many more goats are in the barn?
  sample: 0
  reply: The difference between 58 and 34 is 58 - 34 = 24. The answer is 24.
- question: June picked 37 berries. Her dad gave her 16 berries. How many berries does she have?
  sample: 2
  reply: 37 + 16 = 53. The answer is 53.
- question: Nina had 19 shells. She found some more, and now she has 47. How many shells did she find?
  sample: 1
  reply: Nina has 47 shells now and had 19 before. The difference is 47 - 19 = 28 shells. The answer is 28.
- question: It rained 1.4 inches on Monday and 2.3 inches on Tuesday. How much did it rain?
  sample: 0
  reply: The total amount of rain is 1.4 + 2.3 = 3.7. The answer is 3.7.
- question: A shop had 140 hats and sold 65 of them. How many hats does it still have?
  sample: 2
  reply: 140 - 65 = 75. The answer is 75.
- question: There are 43 trees in a park. Workers plant 28 more. How many trees are in the park now?
  sample: 1
  reply: There were 43 trees and 28 more were added. So now there are 43 + 28 = 71 trees. The answer is 71.
- question: Rita jogs 3 miles a day. How far does she jog in 16 days?
  sample: 0
  reply: The distance in 16 days is 16 * 3 = 48. The answer is 48.
- question: Max buys 5 mugs. Each mug costs $3.50. How much does he pay?
  sample: 2
  reply: 5 * 3.50 = 17.50. The answer is 17.50.
- question: 52 cookies are shared equally by 4 friends. How many cookies does each friend get?
  sample: 1
  reply: There are 52 cookies divided among 4 friends. So each friend gets 52 / 4 = 13 cookies. The answer is 13.
- question: Dev paid $52 for 4 posters. How much did each poster cost?
  sample: 0
  reply: The cost per poster is 52 / 4 = 13. The answer is 13.
- question: Carl had 25 pencils. He lost 7 and then bought 12. How many pencils does he have now?
  sample: 2
  reply: 25 - 7 = 18. 18 + 12 = 30. The answer is 30.
