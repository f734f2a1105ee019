C     Loops in fixed-form Fortran. tests/planner/test_advice.c explains the comments.
      PROGRAM LOOPS
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (N = 200)
      DIMENSION A(N,N), B(N)
      COMMON /WORK/ SCALE
      CUBE(V) = V * V * V
C     gives: private(temporary,secondtemporary,thirdtemporary,fourthtemporary)
      DO 10 J = 1, N
      DO 10 I = 1, N
         TEMPORARY = I + J
         SECONDTEMPORARY = CUBE(TEMPORARY)                              CARD0012
         THIRDTEMPORARY = SECONDTEMPORARY
     &      + 1.D0
         FOURTHTEMPORARY = THIRDTEMPORARY / 2
   10 A(I,J) = FOURTHTEMPORARY
      TOTAL = 0
*     gives: private(s) reduction(+:total)
      DO 30 J = 1, N
         S = 0
         DO 20 I = 1, N
            IF (I.EQ.J) GO TO 20
            S = S + A(I,J)
   20    CONTINUE
         B(J) = S
         TOTAL = TOTAL + S
   30 CONTINUE
c     needs: no clause reaches
      DO 40 J = 1, N
         SCALE = J
         CALL APPLY(B(J))
   40 CONTINUE
      WRITE (*,50) TOTAL, B(7)
   50 FORMAT (2F24.3)
      END

      SUBROUTINE APPLY(VALUE)
      DOUBLE PRECISION VALUE, FACTOR
      COMMON /WORK/ FACTOR
      VALUE = VALUE * FACTOR
      RETURN
      END
